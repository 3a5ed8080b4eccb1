import { useVirtualizer } from "@tanstack/react-virtual";
import { type ReactNode, useEffect, useRef } from "react";

interface Props<T> {
  label: string;
  items: T[];
  height: number;
  keyOf: (item: T) => string;
  /** The index of a row to bring into view. */
  shown?: number;
  children: (item: T) => ReactNode;
}

/** A list that draws only the rows that are near the screen. */
export function Rows<T>({ label, items, height, keyOf, shown, children }: Props<T>): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const rows = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller.current,
    getItemKey: (index) => keyOf(items[index]),
    estimateSize: () => height,
    overscan: 8,
  });
  useEffect(() => {
    if (shown !== undefined && shown >= 0) rows.scrollToIndex(shown);
  }, [rows, shown]);
  return (
    <div ref={scroller} className="rows" role="group" aria-label={label} tabIndex={0}>
      <ul style={{ height: rows.getTotalSize() }}>
        {rows.getVirtualItems().map(({ key, index, start }) => (
          <li key={key} data-index={index} ref={rows.measureElement} style={{ top: start }}>
            {children(items[index])}
          </li>
        ))}
      </ul>
    </div>
  );
}
