description: Yale B with the labels of only 30% of the training faces.
data: yaleb
repeats: 20
labelled: 0.3
methods: [nmf, dsnmf, drnmf, controls]
