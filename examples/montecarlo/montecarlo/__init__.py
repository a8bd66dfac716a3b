from montecarlo._native import estimate_pi, rocrand_version

__all__ = ["estimate_pi", "rocrand_version"]
