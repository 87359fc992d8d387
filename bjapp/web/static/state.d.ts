// What the server sends, as state.py builds it. Only the type checker reads this file.

export type Rules = Record<string, string | number | boolean>;
/** What went wrong, and why. */
export type Mistake = [string, string];

export interface Menu {
  presets: Record<string, Rules>;
  help: Record<string, string>;
  choices: Record<string, string[]>;
  drills: Record<string, string>;
  keys: Record<string, string>;
  meanings: Record<string, string>;
  aim: string;
}

export interface Setup {
  code: string;
  invitation: string;
  practice: boolean;
  owner: boolean;
  min_bet: number;
  max_bet: number;
  most_upload: number;
  rules: Rules;
  preset: string | null;
  sign: string[];
  in_full: string;
  moves: string[];
  bots: string[];
}

export interface Hand {
  cards: string[];
  label: string;
  bust: boolean;
  stake: number;
  doubled: boolean;
  outcome: string;
  won: number;
}

export interface Seat {
  place: number;
  name: string;
  bot: boolean;
  offline: boolean;
  awaited: boolean;
  watching: boolean;
  stand_in: boolean;
  chips: string;
  bet: number;
  insurance: number;
  insurance_won: number | null;
  hands: Hand[];
  won: number | null;
  result: string | null;
}

export interface Table {
  step: number;
  round: number;
  phase: "bet" | "insurance" | "play";
  turn: number | null;
  active_hand: number;
  dealer: Hand;
  hole_card: boolean;
  pot: number | null;
  seats: Seat[];
  shuffled: boolean;
  shoe: { size: number; cut: number; left: number; discards: number };
}

export interface You {
  place: number;
  name: string;
  is_new: boolean;
  away: boolean;
  way_back: boolean;
  legal: string[];
  insurance_question: string | null;
  broke: boolean;
  most_bet: number | null;
  usual_bet: number | null;
  suggested_bet: { voice: string; amount: number; reason: string } | null;
  cell: string | null;
  cell_move: string | null;
  quiz: boolean;
  feedback: Mistake[];
  notices: string[];
}

export interface Coaching {
  level: string;
  hints: string;
  hide_count: boolean;
  beginner: boolean;
  own: string | null;
  voice: string;
  count_start: string | null;
  no_count: string | null;
  glossary: Record<string, string>;
  drills: string[];
}

export interface Count {
  running: number;
  true: string | null;
  edge: number;
  unseen: number[];
}

export interface Advice {
  suggestion: string;
  default: string;
  situation: string;
  reason: string;
  second_opinion: string | null;
  values: Record<string, number>;
  bet: number;
  odds: string | null;
}

export interface ChartLine {
  label: string;
  hands: string[];
  cells: string[];
}

export interface Chart {
  title: string;
  ups: string[];
  sections: Record<string, ChartLine[]>;
  legend: string;
  counting: string;
  plays: string[];
  ramp: [string, string][];
}

export interface Figures {
  rounds: number;
  decisions: number;
  accuracy: number | null;
  won: number;
  skill: number | null;
}

export interface History extends Figures {
  progress: (Figures & { until: string })[];
  /** The rounds, the result and, unless it is hidden, the skill. */
  path: number[][];
  weakest: { hand: string; right_move: string; mistakes: number; cost: number }[];
  drills: {
    drill: string;
    asked: number;
    right: number;
    latest_asked: number;
    latest_right: number;
  }[];
}

export interface Drill {
  kind: string;
  asked: number;
  correct: number;
  help: string | null;
  prompt: string;
  cards: string[];
  up: string | null;
  choices: string[];
  seconds: number | null;
  marking: { correct: boolean; text: string } | null;
}

export interface State {
  menu: Menu;
  setup: Setup;
  unsaved: string | null;
  table: Table;
  countdown: number | null;
  you: You;
  coaching: Coaching;
  count: Count | null;
  advice: Advice | null;
  chart: Chart;
  review: Figures & { costliest: Mistake[] };
  history: History | null;
  drill: Drill | null;
  drill_clock: number | null;
  handled: string | null;
}
