"""The hook format of VS Code, whose sessions run on either its own engine or that of Copilot CLI."""

from jetd.hosts.copilot.hooks import CopilotHookProtocol


class VSCodeHookProtocol(CopilotHookProtocol):
    host = "vscode"


HOOK_PROTOCOL = VSCodeHookProtocol()
