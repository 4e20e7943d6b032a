<?xml version="1.0" encoding="utf-8"?>
<rss version="2.0"><channel>
<title>{{ paper.title }}</title>
{% for story in stories %}
<item><title>{{ story.title }}</title><link>{{ url }}{{ story.path }}</link><pubDate>{{ story.published | rfc822 }}</pubDate></item>
{% endfor %}
</channel></rss>
