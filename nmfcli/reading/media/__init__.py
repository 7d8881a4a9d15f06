"""The first stage of reading, for images and videos."""
