"""The examples with which each command's help ends."""

EXAMPLES = {
    "audit": ["model.onnx --on -1:1 --data test.csv --target y -o report.html"],
    "bounds": ["model.onnx --on -1:1", '"x^4 - x" --on x=-1:1'],
    "build": ['"sin(x)*y" --on x=0:3 --on y=-1:1 --tol 1e-6 -o f.onnx', "table.csv --target y --tol 0.1 -o f.c"],
    "check": ["f.onnx", 'model.onnx "sin(x)*y" --on x=0:3 --on y=-1:1'],
    "eval": ["f.onnx points.csv -o values.csv"],
    "export": ["f.onnx -o f.c", "model.onnx --on -1:1 -o model.lp"],
    "prove": ['"diff(f(x, y), x) <= 2" --model f=model.onnx --on x=0:1 --on y=-1:1'],
    "regions": ["model.onnx --on -1:1 --plot regions.png"],
    "reproduce": ["square sawtooth --quick -o figures"],
    "robustness": ["classifier.onnx --data labelled.csv --target y -o radii.csv"],
    "train": ["data.csv --target y --hidden 64,64 -o model.onnx"],
    "verify": ["model.onnx prop.vnnlib --proof unsat.proof", "instances.csv --jobs 2 -o results.csv"],
}


def example_lines(command: str) -> list[str]:
    return [f"provenet {command} {arguments}" for arguments in EXAMPLES[command]]


def epilog(command: str) -> str:
    # After a line with \b alone, Click does not wrap, so each example can be pasted.
    return "\n  ".join(["\b\nFor example:", *example_lines(command)])
