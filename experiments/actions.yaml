description: >
  The action sets, leaving out one person or sequence at a time. Both are development sets. Weizmann is read from
  its masks, UT-Interaction from its video files, with three seeds.
data: [weizmann, {data: ut-interaction, repeats: 3}]
methods: [deep-dmnmf, ptl-ltm, controls]
published: published/actions.yaml
