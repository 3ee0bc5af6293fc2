"""One estimate from the views of several cameras, each weighted by its uncertainty."""
