// A process's terminal. Leaving it leaves the process running.

import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { type ReactNode, useEffect, useRef, useState } from "react";

import type { Schemas } from "../lib/api";
import { ending } from "../lib/format";
import { socketProtocols } from "../lib/token";
import { Text } from "./Text";

const RETRY_MS = 1000;
const ATTACHED = "Attached. Shift+Esc moves the keyboard out of the terminal.";

export function Screen({ name, id }: { name: string; id: string }): ReactNode {
  const [box, line] = [useRef<HTMLDivElement>(null), useRef<HTMLParagraphElement>(null)];
  const [status, setStatus] = useState("Connecting…");
  useEffect(() => {
    const terminal = new Terminal({
      fontSize: 13,
      fontFamily: "ui-monospace, monospace",
      theme: { background: "#0e1116" },
      minimumContrastRatio: 4.5,
      // A program's links are only text.
      linkHandler: { activate: () => {} },
    });
    const fit = new FitAddon();
    terminal.loadAddon(fit);
    terminal.open(box.current as HTMLElement);
    fit.fit();
    terminal.focus();
    terminal.attachCustomKeyEventHandler((event) => {
      const isLeaving = event.key === "Escape" && event.shiftKey;
      if (isLeaving) line.current?.focus();
      return !isLeaving;
    });

    let socket: WebSocket;
    let isOver = false;
    const send = (data: string | BufferSource): void => {
      if (socket.readyState === WebSocket.OPEN) socket.send(data);
    };
    const say = (message: Schemas["CommandMessage"]): void => send(JSON.stringify(message));
    const hear = ({ data }: MessageEvent<string | ArrayBuffer>): void => {
      if (typeof data !== "string") return terminal.write(new Uint8Array(data, 1));
      const event = JSON.parse(data) as Schemas["CommandEvent"];
      if (event.type === "started") return setStatus(ATTACHED);
      if (event.type === "error" && event.error.code === "PROVIDER_UNAVAILABLE")
        return socket.close();
      isOver = true;
      if (event.type === "ended") setStatus(`It has ended: ${ending(event)}.`);
      if (event.type === "error") setStatus(event.error.message);
    };
    const connect = (): void => {
      if (isOver) return;
      const url = `${location.origin.replace("http", "ws")}/v1/sandboxes/${encodeURIComponent(name)}/exec`;
      socket = new WebSocket(url, socketProtocols());
      socket.binaryType = "arraybuffer";
      socket.onmessage = hear;
      socket.onopen = () => {
        terminal.reset();
        say({ type: "attach", id, rows: terminal.rows, columns: terminal.cols });
      };
      socket.onclose = () => {
        if (isOver) return;
        setStatus("Reconnecting…");
        setTimeout(connect, RETRY_MS);
      };
    };
    connect();
    terminal.onData((text) => send(new TextEncoder().encode(text)));
    terminal.onResize(({ rows, cols }) => say({ type: "resize", rows, columns: cols }));
    const watcher = new ResizeObserver(() => fit.fit());
    watcher.observe(box.current as HTMLElement);
    return () => {
      isOver = true;
      watcher.disconnect();
      socket.close();
      terminal.dispose();
    };
  }, [box, line, name, id]);
  return (
    <>
      <div className="screen">
        <div ref={box} />
      </div>
      <p ref={line} tabIndex={-1} role="status" className="muted">
        <Text>{status}</Text>
      </p>
    </>
  );
}
