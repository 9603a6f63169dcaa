name: gate-48ba
runtime: python
