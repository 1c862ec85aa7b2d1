"""Published models on our own ops. Each family is one file: read t5.py, gpt2.py or llama.py."""
