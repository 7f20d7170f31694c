"""What `broker init` proposes. It guesses from names, so a person opts in to each route."""
