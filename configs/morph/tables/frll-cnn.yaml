# The paper's CNNs, trained on FRLL-SG2 as it is and equalised. Run it where frll.yaml is run.
datasets:
  stylegan: {paths: [FRLL-Morphs, photos], tools: [stylegan]}
  stylegan-equalised: {paths: [FRLL-Morphs, photos], tools: [stylegan], chain: equalised}
  landmark: {paths: [FRLL-Morphs, photos], tools: &landmark [webmorph, opencv, facemorpher], test_only: true}
  landmark-equalised: {paths: [FRLL-Morphs, photos], tools: *landmark, chain: equalised, test_only: true}
systems:
  - cnn:resnet18.a1_in1k
  - cnn:resnet50.a1_in1k
  - cnn:efficientnet_b0.ra_in1k
  - cnn:mobilenetv3_large_100.ra_in1k
  # With your own copy of Wang et al.'s checkpoint:
  # - progan:blur_jpg_prob0.5.pth
cnn: {epochs: 1}
fusion: false
output: faceward-mad-frll-cnn
