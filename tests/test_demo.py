"""A shorter form of the demo: its first stage alone must learn to follow unseen sentences."""

import ganstack
from benchmarks.demo_scores import colour_score, held_out_sentences, new_sentences, outline_overlap
from ganstack.recipes.loading import load_trained


def test_the_first_stage_learns_colours_and_uses_its_noise(tmp_path):
    shorter = {"TREE.BRANCH_NUM": 1, "TRAIN.MAX_STEPS": 500, "TRAIN.MAX_MINUTES": 0}
    sampler = load_trained(ganstack.train("demo", output_dir=tmp_path, seed=1, overrides=shorter))
    # Chance is 1 in 6, and a model that confused the body with the wings would get 1 in 2.
    assert colour_score(sampler, held_out_sentences()) > 0.7
    assert colour_score(sampler, new_sentences()) > 0.7
    assert outline_overlap(sampler, "a red bird with blue wings") < 0.8
