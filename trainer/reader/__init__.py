"""Teaches the models of Ravaut, "MIND News Recommendation Challenge 2020 Technical Report for 4th Place"."""
