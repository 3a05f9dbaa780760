"""FEDformer (Zhou et al., arXiv 2201.12740). Its sequences have time as their first axis."""
