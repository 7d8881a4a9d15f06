description: Yale B with the labels of only 30% of the training faces, over 5 splits.
data: yaleb
repeats: 5
labelled: 0.3
methods: [nmf, dsnmf, drnmf, raw, lda, ridge]
