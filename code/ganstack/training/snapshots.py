"""What a run leaves behind at a snapshot."""

from dataclasses import replace

from ganstack.config import plain
from ganstack.data.loader import stream
from ganstack.inference.sampler import Prompt, Sampler, Trained, prompts_from
from ganstack.legacy.pth import Original
from ganstack.monitor.events import Preview, Sink
from ganstack.sheets import sheet, to_picture
from ganstack.storage import held_out
from ganstack.storage.model_file import ModelFile
from ganstack.storage.run_folder import RunFolder
from ganstack.training.checkpoint import write_checkpoint
from ganstack.training.recipe import Recipe, Trainer
from ganstack.training.scores.samples import can_prompt
from ganstack.training.scores.scoring import RunScores

_SHEET_SIDE = 8


def model_file(recipe: Recipe, trained: Trained) -> ModelFile:
    config = plain(recipe.keys, trained.cfg, keep_paths=False)
    return ModelFile(config, dict(trained.assets), trained.state_dict())


class Snapshots:
    def __init__(
        self, recipe: Recipe, trainer: Trainer, run: RunFolder, sink: Sink, scores: RunScores | None
    ) -> None:
        self._recipe, self._trainer, self._run, self._sink = recipe, trainer, run, sink
        self._ctx, self._scores = trainer.ctx, scores
        self._held_out = held_out.marks(self._ctx.validation)

    def take(self, *, planned: bool, final: bool) -> None:
        """The checkpoint comes first: all else can be made again from it."""
        if self._ctx.group.leads:
            write_checkpoint(self._ctx, self._run.checkpoint(self._ctx.step))
            if keep := self._ctx.cfg.TRAIN.KEEP_CHECKPOINTS:
                for old in self._run.checkpoints()[:-keep]:
                    old.unlink()
        # Somebody who has pressed Ctrl-C should not have to wait for scores.
        self.publish(score=final or (planned and self._scores is not None and self._scores.due()))

    def publish(self, *, score: bool = True) -> None:
        """The others of a group help to score, and wait until the leader's files are whole."""
        group = self._ctx.group
        score = group.announce(score)
        if group.leads:
            self._write(score)
        elif score and self._scores and isinstance(trained := self._trainer.trained(), Sampler):
            self._scores.help(trained)
        group.announce(None)

    def _write(self, score: bool) -> None:
        """The model file comes last, so a snapshot that has one is complete."""
        step, trained = self._ctx.step, self._trainer.trained()
        model = model_file(self._recipe, trained)
        model.assets[held_out.ENTRY] = self._held_out
        for name, file in self._trainer.originals(trained).items():
            if isinstance(file, Original):
                file = replace(file, config=model.config)
            file.write(self._run.weights / name)
        if figures := self._trainer.validate(trained):
            self._sink.scalars(step, figures)
        if score and self._scores and isinstance(trained, Sampler):
            self._scores.take(trained, self._sink)
        previews = self._trainer.previews(trained)
        if isinstance(trained, Sampler):
            previews.append(self._sheet(trained))
        self._sink.previews(step, previews)
        model.write(self._run.model(step))
        if self._scores:
            self._scores.keep_best()

    def _sheet(self, sampler: Sampler) -> Preview:
        """The same captions and noise at every snapshot, from outside training if possible."""
        seed, prompts = self._ctx.cfg.SEED, self._sheet_prompts(sampler)
        rows = sampler.overview(Prompt(), seed)
        for number, prompt in enumerate([] if rows else prompts):
            images = sampler.draw([prompt] * _SHEET_SIDE, stream(seed, "sheet", number))
            rows.append((prompt.text, [to_picture(image) for image in images]))
        captions = [caption for caption, _ in rows if caption]
        return Preview("samples", self._run.sheet(self._ctx.step).name, sheet(rows), captions)

    def _sheet_prompts(self, sampler: Sampler) -> list[Prompt]:
        split, seed = self._ctx.validation, self._ctx.cfg.SEED
        if split is None or not can_prompt(sampler, split):
            split = self._ctx.split
        order = stream(seed, "sheet").permutation(len(split)).tolist()
        order.sort(key=lambda index: not split.records[index].captions)
        return prompts_from(sampler, split, order[:_SHEET_SIDE], seed)
