"""A bat's hearing, as in section 3 of Hwang et al. (2019): a cochlea, coincidence (TCA) and spectrum (SCA)."""
