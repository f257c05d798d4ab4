import torch

from medcon.models.adam import Adam


def test_steps_and_state_equal_those_of_torchs_optimizer():
    torch.manual_seed(0)
    own = torch.randn(5, 3, requires_grad=True)
    theirs = own.detach().clone().requires_grad_()
    adam = Adam([own], betas=(0.9, 0.98), weight_decay=0.01)
    oracle = torch.optim.AdamW([theirs], 0.1, betas=(0.9, 0.98), fused=True)
    for gradient in torch.randn(4, 5, 3):
        theirs.grad = gradient
        oracle.step()
        adam.step([gradient], 0.1)
    torch.testing.assert_close(own, theirs, rtol=0, atol=0)
    torch.testing.assert_close(adam.state[0], oracle.state[theirs], rtol=0, atol=0)
