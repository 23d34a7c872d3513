"""The models. Only this package imports torch or gensim."""
