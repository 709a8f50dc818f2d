"""The paper's equations by autograd."""
