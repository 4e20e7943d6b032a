"""Back catalogues in bulk: from web archives, and from a site's own WordPress API."""
