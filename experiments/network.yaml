description: >
  DRNMF_SLC's layers on a pretrained network's features, beside the same features unfactorized (dnn-raw).
data: orl
size: native
repeats: 20
occlude: [0, 0.3]
methods: [dnn-drnmf, dnn-raw, {method: ridge, preprocess: network}, controls]
