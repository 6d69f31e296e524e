"""Floors that pay for the empty leaves of an honest tree under the `ancestor` rule."""
