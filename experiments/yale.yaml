description: Yale's 50 stored splits, a development set. The raw figures check the evaluator against published ones.
data: yale
split: [2Train, 5Train]
rank: 16
methods: [nmf, dsnmf, drnmf, controls]
published: published/yale.yaml
