"""Every option, declared once. Nothing numerical is imported here, so that help is quick."""
