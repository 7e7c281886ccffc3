# The builtins that jq implements in C, and a few that would be slow as jq defines them,
# on top of the native filters.

def empty: {}[] as $unused | .;
def error: _jaq_error_empty as $unused | .;
def not: if . then false else true end;
def tostring: "\(.)";
def keys: keys_unsorted | sort;
def toboolean:
  if . == true or . == "true" then true
  elif . == false or . == "false" then false
  else _type_error("cannot be parsed as a boolean") end;

# A skill has no environment, no further inputs and no standard error stream.
def env: {};
def input: "No more inputs" | error;
def inputs: empty;
def debug: .;
def stderr: .;
def halt: _jaq_halt(0);
def halt_error($code): "`halt_error`, which was called with \(tojson)" | _unsupported_error;
def have_decnum: true;
def have_literal_numbers: true;

# jq iterates over the last argument of a C function in the outer loop.
def setpath(keys; $value): keys as $keys | _setpath($keys; $value);
def _match_impl(regex; flags; $is_test):
  flags as $flags | regex as $regex | _match($regex; $flags; $is_test);
def sub($regex; replacement; $flags): _substitute(_match($regex; $flags; false); replacement);
def getpath($keys):
  if $keys | type == "array" then reduce $keys[] as $key (.; .[$key])
  else ("Path must be specified as an array" | error) as $unused | . end;

def range($from; $to):
  if ($from | type) == "number" and ($to | type) == "number" then _jaq_range($from; $to; 1)
  else "Range bounds must be numeric" | error end;
def limit($count; f):
  if $count < 0 then ("limit doesn't support negative count" | error) as $unused | .
  else _jaq_limit($count; f) end;
def skip($count; f):
  if $count < 0 then ("skip doesn't support negative count" | error) as $unused | .
  else _jaq_skip($count | floor; f) end;

def _require_array: if type == "array" then . else [.[]] as $unused | _type_error("is not an array") end;
def sort_by(f): _require_array | _jaq_sort_by(f);
def group_by(f): _require_array | _jaq_group_by(f);
def unique_by(f): [group_by(f)[][0]];
def unique: unique_by(.);
def min_by(f): [_require_array | _jaq_min_by_or_empty(f)][0];
def max_by(f): [_require_array | _jaq_max_by_or_empty(f)][0];
def min: min_by(.);
def max: max_by(.);

def isnan: type == "number" and . != .;
def isinfinite: type == "number" and fabs == infinite;
def isnormal: type == "number" and (fabs | . >= 2.2250738585072014e-308 and . < infinite);
def nearbyint: rint;
def gamma: lgamma;
def atan2(x; $y): x as $x | _jaq_atan2($x; $y);
def copysign(x; $y): x as $x | _jaq_copysign($x; $y);
def fdim(x; $y): x as $x | _jaq_fdim($x; $y);
def fmax(x; $y): x as $x | _jaq_fmax($x; $y);
def fmin(x; $y): x as $x | _jaq_fmin($x; $y);
def fmod(x; $y): x as $x | _jaq_fmod($x; $y);
def hypot(x; $y): x as $x | _jaq_hypot($x; $y);
def ldexp(x; $y): x as $x | _jaq_ldexp($x; $y);
def pow(x; $y): x as $x | _jaq_pow($x; $y);
def remainder(x; $y): x as $x | _jaq_remainder($x; $y);

def localtime: gmtime;
def strflocaltime($format): strftime($format);

def @text: tostring;
def @json: tojson;
def @uri: tostring | _jaq_encode_uri;
def @base64: tostring | _jaq_encode_base64;
