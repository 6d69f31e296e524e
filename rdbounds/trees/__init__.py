"""Partitions as data: the tree type, its file, import from scikit-learn, k-d trees and forests."""
