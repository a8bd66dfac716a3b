"""Added by rocwheel: what the loader module needs only in some cases."""
