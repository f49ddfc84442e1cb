display_information:
  name: chronoguard
  description: Approve or deny what AI agents are about to do.
features:
  bot_user:
    display_name: chronoguard
oauth_config:
  scopes:
    bot: [chat:write]
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
