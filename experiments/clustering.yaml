description: k-means on the coefficients of a fit that sees no label, over 5 seeds. On these sets gnmf has Cai's settings.
data: [digits, coil20, pie]
task: cluster
repeats: 5
methods: [nmf, gnmf, onmf, lccf, symnmf, controls]
published: published/clustering.yaml
