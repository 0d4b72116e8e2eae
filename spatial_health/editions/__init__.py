"""Builds, pairs and stores editions. An edition holds one layer's rows, or a sample of them."""
