"""From what was declared and locked to what will run: images, layouts, pod sizes."""
