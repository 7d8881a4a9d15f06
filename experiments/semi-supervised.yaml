description: Clustering where a fit sees a share of each class's labels, over 5 draws. Only the other samples are scored.
data: pie
task: cluster
repeats: 5
labelled: [0.1, 0.2]
methods: [nmf, gnmf, constrained-nmf, controls]
published: published/semi-supervised.yaml
