// This plugin passes opencode's tool calls through chronoguard.
// `chronoguard install opencode --hooks` wrote it, and `chronoguard uninstall opencode` removes it.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";

const command = [];
// shell is the stand-in under which commands are watched, or "". The hook is told of it once opencode has taken it.
const shell = "";
const hookEnvironment = {};

// run gives the hook one event. It rejects unless the hook ends well and prints JSON or nothing.
// onWait is given the hook's own words when it holds a call.
function run(event, onWait) {
  return new Promise((resolve, reject) => {
    const hook = spawn(command[0], command.slice(1), { stdio: "pipe", env: { ...process.env, ...hookEnvironment } });
    let output = "";
    let errors = "";
    hook.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    hook.stderr.setEncoding("utf8").on("data", (text) => {
      errors += text;
      const waiting = text.split("\n").find((line) => line.includes(" waits for approval "));
      if (waiting) onWait(waiting.replace("chronoguard: ", ""));
    });
    hook.on("error", reject);
    hook.on("close", (status) => {
      if (status === 0) resolve(output);
      else reject(new Error(errors.trim() || "chronoguard did not let this call through"));
    });
    hook.stdin.on("error", () => {}); // the exit status says what went wrong
    hook.stdin.end(JSON.stringify(event));
  }).then((output) => {
    const answer = JSON.parse(output || "{}");
    return { reason: answer.reason, ...answer.hookSpecificOutput };
  });
}

// Nobody is at the window of `opencode run`.
const headless = process.argv.includes("run");

// toastMilliseconds is as long as a call is held by default.
const toastMilliseconds = 50000;

export const Chronoguard = async ({ client, directory }) => {
  const toast = (message, variant, duration) =>
    client?.tui.showToast({ body: { title: "chronoguard", message, variant, duration } }).catch(() => {});
  // A subagent has a session of its own, but its writes belong to the turn that started it.
  const parents = new Map();
  const topOf = (session) => (parents.has(session) ? topOf(parents.get(session)) : session);
  const send = async (name, session, more) => {
    const agent_id = parents.has(session) ? session : undefined;
    const event = { hook_event_name: name, session_id: topOf(session), agent_id, cwd: directory, headless, ...more };
    let hasWaited = false;
    const answer = await run(event, (text) => {
      hasWaited = true;
      toast(text, "warning", toastMilliseconds);
    });
    if (hasWaited) toast(answer.permissionDecision === "deny" ? "The call was not run." : "Approved.", "info", 3000);
    return answer;
  };
  // Only the event before a tool may stop anything.
  const tell = (name, session, more) => send(name, session, more).catch(() => ({}));

  return {
    config: async (config) => {
      if (shell && existsSync(shell)) config.shell ??= shell;
      if (shell && config.shell === shell) hookEnvironment.CHRONOGUARD_SHELL = shell;
      config.command ??= {};
      config.command["cg-undo"] ??= { template: "cg-undo $ARGUMENTS", description: "Preview and undo the last turn with chronoguard" };
    },

    "command.execute.before": async ({ command, sessionID, arguments: words }) => {
      if (command !== "cg-undo") return;
      const { reason } = await send("UserPromptExpansion", sessionID, { command_name: command, command_args: words });
      await client.session.prompt({ path: { id: sessionID }, body: { noReply: true, parts: [{ type: "text", text: reason, ignored: true }] } });
      throw new Error("chronoguard has answered"); // only an error keeps the command from the model
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (parts.every((part) => part.ignored)) return; // it is our own answer to /cg-undo
      const text = (await tell("UserPromptSubmit", sessionID, { prompt: parts.find((part) => part.text)?.text })).additionalContext;
      if (text) parts.push({ id: parts.at(-1).id + "cg", sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const answer = await send("PreToolUse", sessionID, { tool_name: tool, tool_use_id: callID, tool_input: args });
      if (answer.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason);
    },

    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      const call = { tool_name: tool, tool_use_id: callID, tool_input: args, tool_response: { exit: result?.metadata?.exit } };
      const text = (await tell("PostToolUse", sessionID, call)).additionalContext;
      if (!text) return;
      if (result.content) result.content.push({ type: "text", text });
      else result.output += "\n\n" + text;
    },

    event: async ({ event: { type, properties } }) => {
      const part = properties?.part;
      if (type === "session.created" && properties.info.parentID) {
        parents.set(properties.info.id, properties.info.parentID);
      } else if (type === "session.idle") {
        await tell("Stop", properties.sessionID);
      } else if (type === "message.part.updated" && part?.state?.status === "error") {
        const call = { tool_name: part.tool, tool_use_id: part.callID, tool_input: part.state.input, error: part.state.error || "failed" };
        await tell("PostToolUseFailure", part.sessionID, call);
      }
    },
  };
};
