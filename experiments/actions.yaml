description: >
  The action sets, leaving out one person or sequence at a time. Both are development sets. Weizmann is read from
  its masks, UT-Interaction from its video files.
data: [weizmann, ut-interaction]
methods: [deep-dmnmf, ptl-ltm, raw, pca]
published: published/actions.yaml
