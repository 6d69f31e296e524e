"""What trees and forests can reach on smooth functions: rates, a guarantee on a design, and a prior on trees."""
