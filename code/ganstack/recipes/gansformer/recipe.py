"""StyleGAN2's step and discriminator, with the generator that attends."""

from ganstack.recipes.gansformer.networks import make_attentive_generator
from ganstack.recipes.gansformer.sampler import GansformerSampler
from ganstack.recipes.gansformer.settings import Settings
from ganstack.recipes.stylegan2.networks import Generator
from ganstack.recipes.stylegan2.recipe import RECIPE as STYLEGAN2
from ganstack.recipes.stylegan2.trainer import StyleGAN2Trainer
from ganstack.toolkit import Recipe


class GansformerTrainer(StyleGAN2Trainer):
    cfg: Settings
    inherited = ("ATTENTION",)

    def new_generator(self, condition_dim: int) -> Generator:
        return make_attentive_generator(self.cfg, condition_dim)

    def trained(self) -> GansformerSampler:
        plain = super().trained()
        return GansformerSampler(self.cfg, plain.assets, plain.generator).eval()


RECIPE = Recipe(
    settings=Settings,
    trainer=GansformerTrainer,
    trained=GansformerSampler,
    evaluate=STYLEGAN2.evaluate,
    tiny={**STYLEGAN2.tiny, "ATTENTION": {"COMPONENTS": 2, "SHIFT": True, "MAX_SIZE": 8}},
)
