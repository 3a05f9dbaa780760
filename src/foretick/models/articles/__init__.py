"""The three encoders of Dmitriy Gizlyk's articles on mql5.com."""
