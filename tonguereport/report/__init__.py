"""From records to pages, PDFs and the worklist. Nothing here imports torch."""
