// The table in words, for a screen reader.

/** @import { Hand, State } from "./state.js" */
import { cardName } from "./cards.js";

/** @param {Hand} hand */
const words = (hand) =>
  [`${hand.cards.map(cardName).join(", ")}: ${hand.label}`, hand.outcome]
    .filter(Boolean)
    .join(", ");

/** @param {State} state */
export function describe({ table, you }) {
  if (!table.dealer.cards.length) return "";
  const seats = table.seats.flatMap((seat) =>
    seat.hands.map((hand, index) => {
      const mine = seat.place === you.place && !seat.stand_in;
      // Others' cards are read once, when the round is over: enough to keep the count.
      if (
        table.phase !== "bet" &&
        !(mine && (table.turn !== you.place || index === table.active_hand))
      )
        return "";
      const who = mine ? "You have" : `${seat.stand_in ? "A stand-in" : seat.name} has`;
      return `${who}${seat.hands.length > 1 ? `, in hand ${index + 1},` : ""} ${words(hand)}. `;
    }),
  );
  return `${seats.join("")}Dealer has ${words(table.dealer)}.`;
}
