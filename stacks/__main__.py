"""Deploys what the stack file declares."""

import inferform

inferform.deploy_stack()
