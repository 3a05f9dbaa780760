"""TEMPO (Cao et al., arXiv 2310.04948): trend, season and residual read by GPT-2."""
