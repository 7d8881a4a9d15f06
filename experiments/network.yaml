description: >
  DRNMF_SLC's layers on a pretrained network's features, over 5 splits, beside the same features unfactorized (dnn-raw).
  The network gives 768 features, and the codes have 40 values.
data: orl
size: native
repeats: 5
occlude: [0, 0.3]
methods: [dnn-drnmf, dnn-raw, raw]
