{# naga refuses matrices under an `if` that it cannot tell is uniform. #}
{% macro only_if(condition) %}
    switch 0u {
        default: {
            if !({{ condition }}) {
                break;
            }
            {{ caller() }}
        }
    }
{% endmacro %}

{# Leaves out the subgroups past the first `workers`. #}
{% macro if_working(may_be_narrower, workers) %}
{% set work = caller() %}
{% if may_be_narrower %}
{% call only_if("subgroup < %du" | format(workers)) %}
    {{ work }}
{% endcall %}
{% else %}
    {{ work }}
{% endif %}
{% endmacro %}
