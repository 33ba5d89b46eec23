import "./styles/tokens.css";
import "./styles/base.css";
import "./styles/controls.css";
import { createRoot } from "react-dom/client";
import { App } from "./shell/App.tsx";
import { socket } from "./socket/socket.ts";

socket.start();
createRoot(document.getElementById("root")!).render(<App />);
