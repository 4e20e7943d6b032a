"""What a poem model learns from: requests, and the passages of released poems that answer them."""
