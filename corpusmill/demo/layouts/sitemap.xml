<?xml version="1.0" encoding="utf-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{% for story in stories %}
<url><loc>{{ url }}{{ story.path }}</loc><lastmod>{{ story.published.isoformat() }}</lastmod></url>
{% endfor %}
</urlset>
