import { useReactFlow } from "@xyflow/react";
import { type RefObject, useEffect, useRef } from "react";
import { type Drawing, STEP } from "./layout.ts";

export const MIN_ZOOM = 0.005;
/** A graph that would have to be smaller than this opens on its current step instead. */
const READABLE_ZOOM = 0.7;
const MARGIN = 20;

/** Keeps the current step in view as the position moves, and shows a step when it is selected. */
export function useCamera(frame: RefObject<HTMLElement | null>, drawing: Drawing, current?: string, selected?: string) {
  const flow = useReactFlow();
  const isOpen = useRef(false);

  const room = () => ({ width: frame.current!.clientWidth, height: frame.current!.clientHeight });
  function fittingZoom(): number {
    const { width, height } = room();
    const zoom = Math.min((width - 2 * MARGIN) / drawing.width, (height - 2 * MARGIN) / drawing.height, 1);
    return Math.max(zoom, MIN_ZOOM);
  }
  const boxOf = (id?: string) => drawing.steps.find(({ step }) => step.id === id);

  /** As near to the middle as leaves no empty room beside the drawing. */
  function centreOn(id: string | undefined, zoom: number): void {
    const { x = drawing.width / 2, y = 0, width = 0 } = boxOf(id) ?? {};
    const offset = (at: number, size: number, view: number) =>
      size * zoom + 2 * MARGIN <= view + 1
        ? (view - size * zoom) / 2
        : Math.min(MARGIN, Math.max(view / 2 - at * zoom, view - MARGIN - size * zoom));
    void flow.setViewport({
      x: offset(x + width / 2, drawing.width, room().width),
      y: offset(y + STEP.height / 2, drawing.height, room().height),
      zoom,
    });
  }

  function reveal(id?: string): void {
    const box = boxOf(id);
    if (!box || !isOpen.current) return;
    const [{ x, y, zoom }, { width, height }] = [flow.getViewport(), room()];
    const [left, top] = [(box.x + (box.width - STEP.width) / 2) * zoom + x, box.y * zoom + y];
    if (left < 0 || top < 0 || left + STEP.width * zoom > width || top + STEP.height * zoom > height)
      centreOn(id, zoom);
  }

  function open(): void {
    isOpen.current = true;
    centreOn(selected ?? current, Math.max(fittingZoom(), READABLE_ZOOM));
  }

  useEffect(() => reveal(current), [current, drawing]);
  useEffect(() => reveal(selected), [selected]);
  return { open, reveal, fit: () => centreOn(undefined, fittingZoom()) };
}
