"""Finding an outlet's articles, newest first, in whatever the site offers."""
