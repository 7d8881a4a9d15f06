name: accept-network
data: orl
size: native
repeats: 5
occlude: [0, 0.3]
methods: [dnn-drnmf, dnn-raw]
targets:
  - {of: {method: dnn-drnmf, occlude: 0}, at_least: 99.4}
  - {of: {method: dnn-drnmf, occlude: 0.3}, at_least: 88.0}
