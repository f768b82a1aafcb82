"""The originals' command: train or evaluate a config."""

import argparse


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--cfg", metavar="FILE_OR_PRESET", help="a YAML config, or a preset such as demo or small")
    flag("--gpu", metavar="IDS", help="0, or 0,1,2,3, mps, or -1 for the CPU (default: any GPU)")
    flag("--data_dir", "--data-dir", metavar="DATA", help="pictures, in any known layout")
    flag("--manualSeed", "--seed", type=int, metavar="N", help="default: a random one, recorded")
    flag("--set", action="append", default=[], metavar="KEY=VALUE", help="change a key; repeatable")
    flag("--output_dir", "--output-dir", metavar="DIR", help="the run folder (default: in output/)")
    flag("--resume", metavar="DIR", help="continue a run exactly; needs no other flag")
    flag("--recipe", metavar="FILE.py", help="a recipe of your own, to train or to open a run of")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from ganstack.api.training import train
    from ganstack.config import assignments
    from ganstack.runtime.allocator import keep_large_blocks
    from ganstack.runtime.distributed.launch import follows
    from ganstack.storage.run_folder import RunFolder

    keep_large_blocks()
    # A resumed run keeps its recipe, of which --recipe only supplies the code.
    chosen = {"RECIPE": args.recipe} if args.recipe and not args.resume else {}
    folder = train(
        args.cfg,
        data_dir=args.data_dir,
        output_dir=args.output_dir,
        resume=args.resume,
        gpu=args.gpu,
        seed=args.manualSeed,
        overrides=assignments(args.set) | chosen,
    )
    if follows():
        return
    print(f"Done: {folder}")
    if sheets := RunFolder(folder).sheets():
        print(f"Pictures: {sheets[max(sheets)]}")
