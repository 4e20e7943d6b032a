"""The web app: pages that are made on the server, from the report's queries and templates and from the search index."""
