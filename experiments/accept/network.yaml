name: accept-network
data: orl
size: native
repeats: 5
methods: [dnn-drnmf, dnn-raw]
targets:
  - {of: {method: dnn-drnmf}, at_least: 97.0}
