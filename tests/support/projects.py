"""Projects that are too large to be shown whole."""

BULK = {f"lib/module{number}.py": f"# bulk {number}\n" * 200 for number in range(20)}
WORDS = ["alpha", "bravo", "delta", "gamma", "kappa", "omega", "sigma", "theta"]
PYTHON = "def {}(cart):\n    return {}\n\n"


def shop(suffix=".py", form=PYTHON):
    """Forty files of forty functions. One function, in src/kappa_2, is about coupons."""
    files = {
        f"src/{a}_{n}{suffix}": "".join(form.format(f"{b}{c.title()}", f"{a}({n})") for b in WORDS for c in WORDS[:5])
        for a in WORDS
        for n in range(5)
    }
    files[f"src/kappa_2{suffix}"] += form.format("applyCoupon", 'fail("the voucher has expired already")')
    return files | {"docs/coupons.md": "Apply a coupon.\n" * 99, f"tests/test_kappa_2{suffix}": form.format("t", "x")}
