# As frll.yaml, with both classes at one size and JPEG quality.
datasets:
  stylegan: {paths: [FRLL-Morphs, photos], tools: [stylegan], chain: equalised}
  webmorph: {paths: [FRLL-Morphs, photos], tools: [webmorph], chain: equalised}
  opencv: {paths: [FRLL-Morphs, photos], tools: [opencv], chain: equalised}
  facemorpher: {paths: [FRLL-Morphs, photos], tools: [facemorpher], chain: equalised}
systems: [fourier, "lbp:all", shipped]
fusion: {train: webmorph, calibrate: opencv}
output: faceward-mad-frll-equalised
