import { Component, type ReactNode } from "react";
import { messageOf } from "../../model/errors.ts";
import { FailureNotice } from "./states.tsx";

/** Keeps a part that cannot be drawn from taking the rest of the page with it. */
export class Boundary extends Component<{ children: ReactNode }, { problem?: string }> {
  override state: { problem?: string } = {};

  static getDerivedStateFromError(error: unknown) {
    return { problem: messageOf(error) };
  }

  override render() {
    const { problem } = this.state;
    if (problem === undefined) return this.props.children;
    return <FailureNotice failure={{ message: `This could not be shown: ${problem}` }} />;
  }
}
